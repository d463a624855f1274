sed -i.old 's/send counter -m .*/send requester -m "There are 3 books."/' bin/lead.sh
