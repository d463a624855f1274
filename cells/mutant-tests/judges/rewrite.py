"""The same rules in other code, with none of the original's private names or messages."""

import math


def fee(minutes, permit=False, lost_ticket=False):
    if minutes < 0:
        raise ValueError(minutes)
    periods = [min(1440, minutes - start) for start in range(0, minutes, 1440)]
    total = sum(min(1800, 250 * math.ceil(each / 60)) for each in periods) if minutes > 15 else 0
    if lost_ticket:
        return max(2500, total)
    return (2 * total + 2) // 3 if permit else total
