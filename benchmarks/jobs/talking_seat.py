"""A seat that writes as many messages as its argument says, a millisecond apart."""

import os
import sys
import time

catalog = os.environ["CATALOG"]
for number in range(int(sys.argv[1])):
    with open("message", "w") as file:
        file.write(f"---\nfrom: talker\nsubject: number {number}\n---\nhello\n")
    name = f"{time.time_ns() // 1_000_000}-{number:06}.md"
    os.rename("message", f"{catalog}/listener/inbox/{name}")
    time.sleep(0.001)
