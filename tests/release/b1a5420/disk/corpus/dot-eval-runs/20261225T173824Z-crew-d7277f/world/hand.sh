[ -e fell ] && exec sleep 600
until [ -d lead/inbox ] && [ -n "$(ls lead/inbox)" ]; do sleep 0.1; done
touch fell
exit 7
