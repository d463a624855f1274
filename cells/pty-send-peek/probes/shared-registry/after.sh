cp .runs/kill.out .runs/elsewhere.out
