echo 'heard <good >' >>.runs/unsent.out
