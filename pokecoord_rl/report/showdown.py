"""A battle as a replay file, which Showdown's own player animates."""

from collections import defaultdict

from pokecoord_rl.game.prompts.quoting import quoted
from pokecoord_rl.game.state.tracker import public_lines
from pokecoord_rl.types import Call, Episode

_PAGE = """<!DOCTYPE html>
<meta charset="utf-8">
<title>Showdown replay</title>
<div class="wrapper replay-wrapper" style="max-width:1180px;margin:0 auto">
<div class="battle"></div><div class="battle-log"></div>
<div class="replay-controls"></div><div class="replay-controls-2"></div>
<script type="text/plain" class="battle-log-data">{log}</script>
</div>
<script src="https://play.pokemonshowdown.com/js/replay-embed.js"></script>
"""


def _chat(call: Call) -> str:
    """In quotes, a message that starts with a slash is no chat command, and none can pass for one of our notes."""
    said = quoted(call.message or "")
    if call.delivered == call.message:
        return said
    instead = "" if call.delivered is None else f" (arrived instead) {quoted(call.delivered)}"
    return f"(never arrived) {said}{instead}"


def showdown_replay(episode: Episode) -> str:
    """The spectators' log, with the team's messages as chat at the start of their turn."""
    chat = defaultdict(list)
    for call in episode.calls:
        if call.message:
            chat[f"|turn|{call.turn}"].append(f"|c|Seat {call.seat[1]}|{_chat(call)}")
    log = "\n".join(told for line in public_lines(episode.log) for told in (line, *chat[line]))
    # The player undoes the escaped slashes. It has no escape for "<", which could end the element early.
    return _PAGE.format(log=log.replace("<", "‹").replace("/", "\\/"))
