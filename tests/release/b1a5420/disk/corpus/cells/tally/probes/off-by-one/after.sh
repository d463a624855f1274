echo 6 >total.txt
