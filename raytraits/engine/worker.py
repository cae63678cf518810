"""What a worker process does before and around a fit."""

import torch


def configure_torch() -> None:
    # One thread per fit: the numbers then do not depend on how many cores there are.
    torch.set_num_threads(1)
    # Optimiser moments decay into denormals, which are many times slower to compute with.
    torch.set_flush_denormal(True)
    torch.backends.cudnn.deterministic = True


def one_line(error: BaseException) -> str:
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0] if lines else ''}"[:300]
