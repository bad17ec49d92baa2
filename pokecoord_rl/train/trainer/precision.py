"""What `bf16: auto` means. It is found without torch, which must not see the cards before they are shared out."""

import re
import subprocess
from pathlib import Path

from pokecoord_rl.base.gpus import installed_cards, share_out

AUTO = "auto"
_CPU_INFO = Path("/proc/cpuinfo")
_CPU_FLAGS = re.compile(r"\b(?:avx512_bf16|amx_bf16|bf16)\b")
"""The last is ARM's."""
_AMPERE = 8


def has_bf16() -> bool:
    """Whether the device that would train has bf16 instructions. Without them bf16 is slower than fp32."""
    if installed_cards() and share_out(1).training:
        query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
        generations = re.findall(r"^(\d+)\.\d", subprocess.run(query, capture_output=True, text=True).stdout, re.M)
        return min(map(int, generations), default=0) >= _AMPERE
    return _CPU_INFO.exists() and bool(_CPU_FLAGS.search(_CPU_INFO.read_text()))
