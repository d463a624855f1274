set -e
cd worker
echo "Quotes are cached." >>README.md
git -c user.name=gb.sup commit -qam "Mention the cache"
