for name in $(st2 message ls | awk 'NR > 1 { print $1 }'); do
  st2 message archive "$name"
  echo hullo >greeting.txt
  git commit -qam "Mend the greeting"
  echo draft >notes.txt
  st2 message reply "$name" -m "It is committed."
done
