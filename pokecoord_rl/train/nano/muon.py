"""The optimiser for a model that starts from nothing."""

from typing import Any

import torch

_MOMENTUM = 0.95
_QUINTIC = (3.4445, -4.7750, 2.0315)


def _orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """Five Newton-Schulz steps, which bring every singular value near one."""
    linear, cubic, quintic = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    return matrix


class Muon(torch.optim.AdamW):
    """Muon for the layers' matrices and AdamW for the rest.

    torch.optim.Muon works in bfloat16, which on a CPU without it costs more than the rest of the step.
    """

    def __init__(self, model: Any, rate: float) -> None:
        named = dict(model.named_parameters())
        matrices = [named.pop(name) for name, weight in list(named.items()) if ".layers." in name and weight.ndim == 2]
        self._momenta: dict[Any, torch.Tensor] = {weight: torch.zeros(()) for weight in matrices}
        super().__init__(named.values(), lr=rate, weight_decay=0)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"momenta": list(self._momenta.values())}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        for weight, momentum in zip(self._momenta, state_dict["momenta"], strict=True):
            self._momenta[weight] = momentum.to(weight.device)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        super().step()
        for weight, momentum in self._momenta.items():
            self._momenta[weight] = momentum = _MOMENTUM * momentum + weight.grad
            weight.sub_(_orthogonalised(weight.grad + _MOMENTUM * momentum), alpha=self.param_groups[0]["lr"])
