"""Labels a grid's cells at low cost, in a fixed number of array operations.

It stands in for a graph cut. Neighbouring cells exchange min-sum messages, tree-reweighted
(Wainwright, Jaakkola and Willsky, 2005), and each then takes its cheapest label.
"""

import jax.numpy as jnp
from jax import Array, lax

SHARE = 0.5  # The chance that a spanning tree of the grid holds a given edge.


def cheapest_labels(cell: Array, down: Array, right: Array, *, rounds: int) -> Array:
    """One of K labels for each of R×C cells, that nearly minimise the sum of these costs.

    Args:
      cell: K×R×C, for a cell's label.
      down: K×K×(R − 1)×C, for a cell's label and that of the cell below it.
      right: K×K×R×(C − 1), for a cell's label and that of the cell to its right.
      rounds: How often messages are passed. Each round carries news one cell further.
    """

    def beliefs(messages: list[Array]) -> Array:
        """Each cell's costs with the messages from above, below, the left and the right."""
        edges = [((1, 0), (0, 0)), ((0, 1), (0, 0)), ((0, 0), (1, 0)), ((0, 0), (0, 1))]
        heard = (jnp.pad(m, ((0, 0), *edge)) for m, edge in zip(messages, edges, strict=True))
        return cell + SHARE * sum(heard)

    def send(belief: Array, heard: Array, costs: Array) -> Array:
        message = jnp.min((belief - heard)[:, None] + costs / SHARE, 0)
        return message - message[:1]

    def exchange(_: int, messages: list[Array]) -> list[Array]:
        belief, (downward, upward, rightward, leftward) = beliefs(messages), messages
        return [
            send(belief[:, :-1], upward, down),
            send(belief[:, 1:], downward, down.swapaxes(0, 1)),
            send(belief[:, :, :-1], leftward, right),
            send(belief[:, :, 1:], rightward, right.swapaxes(0, 1)),
        ]

    silence = [jnp.zeros_like(costs[0]) for costs in (down, down, right, right)]
    return beliefs(lax.fori_loop(0, rounds, exchange, silence)).argmin(0)
