"""Labels a grid's cells at low cost, in a fixed number of array operations.

It stands in for a graph cut. Neighbouring cells exchange min-sum messages, tree-reweighted
(Wainwright, Jaakkola and Willsky, 2005), and each then takes its cheapest label.
"""

import functools

import jax.numpy as jnp
from jax import Array, lax

from randms.core.control import repeat

SHARE = 0.5  # The chance that a spanning tree of the grid holds a given edge.

# Down, up, right and left: of the rows and of the columns, whether the first and the last have no
# neighbour that way.
Ends = tuple[int, int]
WAYS = ((0, 1), (0, 0)), ((1, 0), (0, 0)), ((0, 0), (0, 1)), ((0, 0), (1, 0))


def cheapest_labels(
    cell: Array, down: Array, right: Array, *, rounds: int, stop: Array | None = None
) -> Array:
    """One of K labels for each of R×C cells, that nearly minimise the sum of these costs.

    Args:
      cell: K×R×C, for a cell's label.
      down: K×K×(R − 1)×C, for a cell's label and that of the cell below it.
      right: K×K×R×(C − 1), for a cell's label and that of the cell to its right.
      rounds: How often messages are passed. Each round carries news one cell further.
      stop: An earlier round at which to end, which may be traced.
    """
    # An edge that would leave the grid costs nothing, so its message is 0.
    edges = down, down.swapaxes(0, 1), right, right.swapaxes(0, 1)
    costs = jnp.stack([_pad(x, *way) for x, way in zip(edges, WAYS, strict=True)], 1) / SHARE
    shape = (len(cell), len(WAYS), *cell.shape[1:])

    def hear(sent: Array) -> tuple[Array, list[Array]]:
        """Each cell's belief, and the messages to it from above, below, the left and the right."""
        heard = [_shift(x, *way) for x, way in zip(sent - sent[:, :1], WAYS, strict=True)]
        return cell + SHARE * sum(heard), heard

    def exchange(turn: Array, sent: Array) -> Array:
        belief, (above, below, left, right) = hear(sent)
        # A cell leaves out what it heard from the one it tells. A stack would split the kernel.
        cases = (jnp.broadcast_to(x[:, None], shape) for x in (below, above, right, left))
        told = lax.select_n(lax.broadcasted_iota(jnp.int32, shape, 1), *cases)
        message = functools.reduce(jnp.minimum, (belief[:, None] - told)[:, :, None] + costs)
        return message if stop is None else jnp.where(turn < stop, message, sent)

    belief, _ = hear(repeat(exchange, rounds, jnp.zeros_like(costs[0])))
    return belief.argmin(0)


def _pad(costs: Array, rows: Ends, columns: Ends) -> Array:
    return jnp.pad(costs, ((0, 0), (0, 0), rows, columns))


def _shift(messages: Array, rows: Ends, columns: Ends) -> Array:
    moves = [(last - first, first - last, 0) for first, last in ((0, 0), rows, columns)]
    return lax.pad(messages, jnp.float32(0), moves)
