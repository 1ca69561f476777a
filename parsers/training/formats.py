"""This folder's formats. To add one, list it here."""

from ..format import Format
from .hf_trainer import HfTrainer
from .megatron import Megatron
from .nanogpt import ModdedNanoGpt, NanoGpt
from .nccl import NcclTests
from .torchtitan import Torchtitan

FORMATS: tuple[type[Format], ...] = (Torchtitan, Megatron, NanoGpt, ModdedNanoGpt, HfTrainer, NcclTests)
