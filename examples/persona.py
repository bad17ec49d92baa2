"""A persona for one seat: the second teammate is told to be blunt, and the first is left as it is.

python examples/persona.py openai:Qwen/Qwen3.5-9B@http://127.0.0.1:8000/v1
"""

import sys

from pokecoord_rl import Study, read_episodes, run_study

PERSONA = "You are a blunt veteran. Tell your partner what to do, in ten words or fewer."

study = Study(team=sys.argv[1], battles=4, seats={"second": {"system": {"text": PERSONA}}})
run_study(study, "runs/persona")

for call in next(read_episodes("runs/persona")).calls:
    if call.message:
        print(f"turn {call.turn}, {call.seat}: {call.message!r}")
