grep -x hello "$CATALOG/work/greeting.txt"
