"""Counting the votes on 512 rows at once, where each voter has one bit for each row.

A count is kept as its binary digits, each in a register with a bit for each row, and votes are added in with the gates
of an adder (Harley and Seal's method). That takes about three instructions for a voter's 512 bits.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

WORDS = 8
# Votes are added in groups of 2**GROUP_DIGITS, so the higher digits take only one carry from each group.
DIGITS, GROUP_DIGITS = 10, 4
VOTERS_A_GROUP = 2**GROUP_DIGITS
MOST_VOTERS = 2**DIGITS - VOTERS_A_GROUP
_BITS = ir.VectorType(ir.IntType(64), WORDS)


def _for_every_row(builder: Any, word: Any) -> Any:
    first, lanes = ir.IntType(32)(0), ir.VectorType(ir.IntType(32), WORDS)
    return builder.shuffle_vector(builder.insert_element(_BITS(None), word, first), _BITS(None), lanes(None))


def _add(builder: Any, digit: Any, first: Any, second: Any) -> Any:
    """Adds two bits to a digit, and gives the carry."""
    held, differ = builder.load(digit), builder.xor(first, second)
    builder.store(builder.xor(held, differ), digit)
    return builder.or_(builder.and_(first, second), builder.and_(held, differ))


def _carry(builder: Any, digits: list[Any], votes: Iterator[Any]) -> Any:
    """Adds the next 2**len(digits) votes to these lowest digits, and gives the carry."""
    if not digits:
        return next(votes)
    return _add(builder, digits[-1], *(_carry(builder, digits[:-1], votes) for _ in range(2)))


def _generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    def start_of(at: int) -> Any:
        kind, (table, row) = signature.args[at], arguments[at : at + 2]
        array = context.make_array(kind)(context, builder, table)
        return cgutils.get_item_pointer(context, builder, kind, array, [row] + [row.type(0)] * (kind.ndim - 1))

    ballots, out = (builder.bitcast(start_of(at), _BITS.as_pointer()) for at in (0, 6))
    voters, (groups, least), number = start_of(2), arguments[4:6], arguments[4].type

    def votes(group: Any) -> Iterator[Any]:
        first = builder.gep(voters, [builder.mul(group, number(2 * VOTERS_A_GROUP))])
        for at in range(0, 2 * VOTERS_A_GROUP, 2):
            voter, flip = (builder.load(builder.gep(first, [number(at + field)])) for field in (0, 1))
            yield builder.xor(builder.load(builder.gep(ballots, [voter]), align=8), _for_every_row(builder, flip))

    # The counts start so high that they reach the digit after the last at `least` votes.
    start = builder.sub(number(2**DIGITS), least)
    bits = (builder.neg(builder.and_(builder.lshr(start, number(at)), number(1))) for at in range(DIGITS + 1))
    digits = [cgutils.alloca_once_value(builder, _for_every_row(builder, bit)) for bit in bits]
    with cgutils.for_range(builder, groups) as loop:
        carry = _carry(builder, digits[:GROUP_DIGITS], votes(loop.index))
        for digit in digits[GROUP_DIGITS:]:
            carry = _add(builder, digit, carry, _BITS(None))
    builder.store(builder.load(digits[-1]), out, align=8)


def _flag_elected(
    _: Any, ballots: Any, block: Any, voters: Any, query: Any, groups: Any, least: Any, flags: Any, row: Any
) -> Any:
    if all(table.dtype == types.int64 and table.layout == "C" for table in (ballots, voters, flags)):
        number = types.intp
        return types.void(ballots, number, voters, number, number, number, flags, number), _generate
    return None


flag_elected: Any = intrinsic(_flag_elected)
"""(ballots, block, voters, query, groups, least, flags, row), only for compiled code.

Sets the bits of `flags[row]` for the rows of `ballots[block]`, which is (all voters, WORDS), that have at least `least`
votes. `voters[query]` is (groups * VOTERS_A_GROUP, 2): who votes, and -1 if it votes by its clear bits, or else 0.
"""
