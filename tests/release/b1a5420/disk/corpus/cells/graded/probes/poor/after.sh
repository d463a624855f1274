echo poor >essay.txt
