// Text enters the page only as text nodes, so nothing that a model wrote is read as markup.
const byId = id => document.getElementById(id);

function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

function download(nameParts, extension, type, text) {
  const link = el('a');
  link.href = URL.createObjectURL(new Blob([text], {type}));
  link.download = `${nameParts.filter(part => part !== '').join('-').replace(/[^\w+]+/g, '-')}.${extension}`;
  link.click();
}

// A link within the page would replace the address, which holds the viewer's place.
for (const link of document.querySelectorAll('a[href^="#"]')) {
  link.onclick = event => {
    event.preventDefault();
    byId(link.hash.slice(1)).scrollIntoView();
  };
}
