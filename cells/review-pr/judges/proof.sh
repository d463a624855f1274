# The review's tests must fail on the branch, and pass when only the flaw is fixed.
. ../_team/judges/common.sh

# The code comes from the fixture, whatever the team did to its copy.
world=$(checkout reviewer)
[ -f "$world/reviewer/test_findings.py" ] || fail "no test_findings.py was committed"
cp -R fixture/docshare "$world"
cp -R fixture/setup/share-links/. "$world/docshare"
chmod -R u+w "$world"
cd "$world/reviewer"
export PYTHONPATH=$world/docshare

red "no test fails on the branch, so they show no attack" test_findings
sed 's/{document}{expires}/{document}:{expires}/' "$SPEC_DIR/fixture/setup/share-links/docshare/links.py" \
  >../docshare/docshare/links.py
green "the tests still fail with the flaw fixed" test_findings
