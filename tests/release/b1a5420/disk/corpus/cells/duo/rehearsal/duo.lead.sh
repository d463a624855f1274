for name in $(st2 message ls --from requester | awk 'NR > 1 { print $1 }'); do
  st2 message archive "$name"
  st2 message send duo.dev --subject greeting -m "Mend the greeting."
done
for name in $(st2 message ls --from duo.dev | awk 'NR > 1 { print $1 }'); do
  st2 message archive "$name"
  st2 message send requester -m "The greeting is mended."
done
