// Text enters the page only as text nodes, so nothing that a model wrote is read as markup.
const byId = id => document.getElementById(id);

function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

const namesakes = new Map();

/** Windows and macOS take names that differ only in case for one, so a later `owner` of a name gets a number. */
function fileName(parts, owner = parts.join('\n')) {
  const name = parts.filter(part => part !== '').join('-').replace(/[^\p{L}\p{N}+]+/gu, '-').slice(0, 80);
  const owners = namesakes.get(name.toLowerCase()) ?? [];
  if (!owners.includes(owner)) namesakes.set(name.toLowerCase(), [...owners, owner]);
  const place = namesakes.get(name.toLowerCase()).indexOf(owner);
  return place ? `${name}_${place + 1}` : name;
}

function download(name, type, text) {
  const link = el('a');
  link.href = URL.createObjectURL(new Blob([text], {type}));
  link.download = name;
  link.click();
}

// A link to a section would replace the address, which holds the viewer's place.
for (const link of document.querySelectorAll('a[href^="#"]:not(.to-turn)')) {
  link.onclick = event => {
    event.preventDefault();
    const section = byId(link.hash.slice(1));
    section.tabIndex = -1;
    section.focus();
    section.scrollIntoView();
  };
}
