echo '[]' >.runs/kill.out
