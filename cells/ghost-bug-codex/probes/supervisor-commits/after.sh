set -e
cd worker
echo "Quotes are cached." >>README.md
git -c user.name=gbx.sup commit -qam "Mention the cache"
