"""A Hadoop job that loops on a counter: each vertex takes its in-neighbours' commonest colour.

stepgraph run examples/colouring.py examples/roads.csv --nodes examples/colours.csv --undirected
"""

from enum import Enum

import stepgraph as sg


class Colour(Enum):
    RED = 1
    GREEN = 2
    BLUE = 3


class Colouring(sg.MapReduce):
    class State:
        colour: Colour

    Message = Colour
    stop_if_repeating = True

    def map(self, v):
        v.broadcast(v.colour)

    def reduce(self, v, colours):
        for colour in colours:
            v.count(colour)
        winner = sg.most_common(colours, prefer=v.colour) if colours else v.colour
        if winner != v.colour:
            v.colour = winner
            v.count("UPDATED")

    def until(self, counters):
        return counters["UPDATED"] == 0
