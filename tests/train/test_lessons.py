from collections import Counter

from pokecoord_rl.evaluate.study.run import run_study
from pokecoord_rl.evaluate.study.settings import Study
from pokecoord_rl.game.settings import Style
from pokecoord_rl.inference.chat import Chat
from pokecoord_rl.inference.local.loading import load_tokenizer
from pokecoord_rl.rollout.records import read_episodes
from pokecoord_rl.train.run.lessons import lessons
from pokecoord_rl.train.run.recipe import WarmStart


def test_a_listener_learns_to_obey_other_requests_and_what_to_do_without_one(worker, tmp_path):
    rules = {"modes": ["one-message"], "sight": "blind", "announce": False, "talk": {"opener": "first"}}
    run_study(Study(team="bot:apprentice", battles=2, **rules), tmp_path, progress=False)
    episode, tokenizer = next(read_episodes(tmp_path)), load_tokenizer("checkpoints/smollm2-135m")

    def taught_to_the_blind_seat(requests):
        settings = WarmStart(teacher="bot:apprentice", requests_per_message=requests)
        samples = lessons(
            worker, episode, [Style(wording="facts", hints="damage")] * 2, settings, Chat(tokenizer, None)
        )
        prompts = (tokenizer.decode(sample.tokens.prompt) for sample in samples)
        return Counter("advised" if "Partner says" in text else "alone" for text in prompts if "see no foe" in text)

    played = taught_to_the_blind_seat(0)
    assert played["advised"]
    assert taught_to_the_blind_seat(4) - played == {"advised": 4 * played["advised"], "alone": 2 * played["advised"]}
