"""Supervised training on recorded battles, a bot's or a larger model's, in the recipe's own wording."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from trl import SFTConfig, SFTTrainer

from pokecoord_rl.errors import PokecoordError
from pokecoord_rl.game.calls import Ask, Tokens
from pokecoord_rl.game.labels import compact_label
from pokecoord_rl.models.chat import Chat
from pokecoord_rl.rollout.records import Record, read_records
from pokecoord_rl.rollout.reenact import reenact
from pokecoord_rl.sim.worker import Worker
from pokecoord_rl.train.forward import Batch, backbone_of, collate, merging_for, score
from pokecoord_rl.train.muon import Muon
from pokecoord_rl.train.recipe import Recipe, WarmStart
from pokecoord_rl.train.rows import Row, Sample, build_rows


def lessons(worker: Worker, record: Record, recipe: Recipe, chat: Chat) -> Iterator[Sample]:
    """The valid replies of a battle. Their ids are the student's, and stay fixed as the conversation grows."""

    def reword(ask: Ask, call: Record) -> str:
        # A tiny model cannot tie a bare number to its option, so it learns to choose by name.
        number = re.fullmatch(r"CHOOSE (\d+)", call["reply"])
        if recipe.style.wording == "compact" and number and "error" not in call:
            return f"CHOOSE {compact_label(ask.view, ask.view.options[int(number[1]) - 1], recipe.style.hints)}"
        return call["reply"]

    for _, reply, call in reenact(worker, record, recipe.style, reword):
        if "error" not in call:
            completion = chat.completion(reply.text)
            yield Sample(Tokens(chat.encode(reply.asked).ids, completion, (0.0,) * len(completion)), 1)


class _Trainer(SFTTrainer):
    def compute_loss(self, model: Any, inputs: Batch, *_: Any, **__: Any) -> torch.Tensor:
        return -score(model, backbone_of(self.model), inputs)[0].mean()


def warm_up(model: Any, tokenizer: Any, recipe: Recipe, settings: WarmStart, records: Path, out: Path) -> None:
    chat, merging = Chat(tokenizer, recipe.sampling.thinking), merging_for(model.config, recipe.batch_tokens)
    with Worker() as worker:
        chosen = (record for record in read_records(records) if record["result"] == "win" or not settings.only_wins)
        rows = [vars(row) for record in chosen for row in build_rows(lessons(worker, record, recipe, chat), merging)]
    if not rows:
        raise PokecoordError(f"{records} holds no valid reply to learn from.")
    arguments = SFTConfig(
        output_dir=str(out),
        seed=recipe.seed,
        num_train_epochs=settings.epochs,
        per_device_train_batch_size=settings.rows_per_step,
        learning_rate=settings.learning_rate,
        warmup_steps=0.02,
        bf16=recipe.bf16,
        use_cpu=not torch.cuda.is_available(),
        activation_checkpointing=recipe.gradient_checkpointing,
        ddp_find_unused_parameters=False,
        dataset_kwargs={"skip_prepare_dataset": True},
        remove_unused_columns=False,
        train_sampling_strategy="group_by_length",
        save_strategy="no",
        logging_steps=0.1,
        disable_tqdm=True,
        report_to="none",
    )
    trainer = _Trainer(
        model,
        arguments,
        data_collator=lambda examples: collate([Row(*(example[key] for key in rows[0])) for example in examples]),
        train_dataset=Dataset.from_list([row | {"length": len(row["ids"])} for row in rows]),
        processing_class=tokenizer,
        optimizers=(Muon(model, settings.learning_rate) if settings.all_weights else None, None),
    )
    trainer.train()
    trainer.save_model()
