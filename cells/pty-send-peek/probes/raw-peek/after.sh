printf 'status: starting\rstatus: listening\n' >.runs/before.out
