sed -i.old 's/grep -c \./grep -c ^/' bin/counter.sh
