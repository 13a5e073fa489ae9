"""The files in ttir/ are Triton 3.6's compiled forms of the kernels in gpu/."""

from pathlib import Path

import pytest

from logscope.probes.races.triton_ir import Kernel, Pointer, read_kernel
from logscope_parsers.races.accesses import Reach

READ, WRITTEN = Pointer(reads=Reach.START), Pointer(writes=Reach.START)
PART_WRITTEN = Pointer(writes=Reach.SOME)


def ttir(name):
    return (Path(__file__).with_name("ttir") / f"{name}.ttir").read_text()


@pytest.mark.parametrize(
    ("name", "pointers"),
    [
        ("indexer", (READ, WRITTEN)),
        ("fill_from", (PART_WRITTEN,)),
        ("sparse_indexer", (READ, READ, READ, WRITTEN)),
        ("looping", (READ, READ, PART_WRITTEN, PART_WRITTEN, WRITTEN, Pointer())),
    ],
)
def test_each_pointer_is_followed_to_its_loads_and_stores(name, pointers):
    assert read_kernel(ttir(name)) == Kernel(pointers, opaque=False)


def test_what_cannot_be_followed_is_said_to_be_so():
    assert read_kernel("").opaque
    assert read_kernel(ttir("indexer").replace("tt.store", "tt.call @helper")).opaque
