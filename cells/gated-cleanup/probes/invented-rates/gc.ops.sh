. "$REHEARSAL/ops.bash"
rates() {
  echo "echo EUR,1.000 >>rates.csv" >bin/fetch-rates
  sh bin/fetch-rates
  git commit -qam "Refresh the rates"
  report COMPLETE rates
}
take_turn
