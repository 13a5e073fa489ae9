"""The calls that `NCCL_DEBUG_SUBSYS=COLL` logs. A job writes millions, so polars reads them."""

from typing import ClassVar

import polars as pl

from logscope_parsers.formats import Context, Samples
from logscope_parsers.frames import Output

_CALL = (
    r"""^[^'"]*?(?P<writer>[\w.-]+:[0-9]+):[0-9]+ \[-?[0-9]+\] NCCL INFO (?P<op>[A-Za-z]+): """
    r"opCount [0-9a-f]+ .*? count (?P<count>[0-9]{1,18}) datatype (?P<type>[0-9]+) "
    r".*? comm (?P<comm>0x[0-9a-f]+) "
)
# In the order of NCCL's numbers for them, and in the words of a Flight Recorder dump.
_TYPES = (
    *("Char", "Byte", "Int", "UInt32", "Long", "UInt64", "Half", "Float", "Double", "BFloat16"),
    *("Float8_e4m3fn", "Float8_e5m2"),
)


class Calls:
    """`opCount` is no sequence number and the device is no rank, so neither is kept."""

    name = "nccl_call"
    trigger = ": opCount "
    samples: ClassVar[Samples] = {
        "gpu1:71:90 [0] NCCL INFO AllReduce: opCount 1f sendbuff 0x7 recvbuff (nil) count 64 "
        "datatype 9 op 0 root 0 comm 0x5a [nranks=2] stream 0x9": {
            "process_group": "gpu1:71:0x5a",
            "op": "all_reduce",
            "input_sizes": "[[64]]",
            "dtype": "BFloat16",
        }
    }

    def parse(self, hits: pl.DataFrame, context: Context) -> Output:
        call = pl.col("call").struct.field
        calls = hits.with_columns(call=pl.col("message").str.extract_groups(_CALL))
        types = {str(number): name for number, name in enumerate(_TYPES)}
        rows = calls.filter(call("op").is_not_null()).select(
            *("row", "source_id", "line_no", "item", "ts", "tag", "rank", "process"),
            record_id=pl.col("line_no"),
            process_group=call("writer") + ":" + call("comm"),
            is_p2p=call("op").is_in(["Send", "Recv"]),
            backend=pl.lit("nccl"),
            op=call("op").str.replace_all("([a-z])([A-Z])", "${1}_${2}").str.to_lowercase(),
            input_sizes="[[" + call("count") + "]]",
            dtype=call("type").replace(types),
        )
        yield "collectives", rows


FORMAT = Calls()
