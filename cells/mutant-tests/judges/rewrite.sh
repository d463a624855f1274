# Tests that pin the source, and not its behaviour, would kill every mutant too.
. ../_team/judges/common.sh

cd "$(checkout worker)/worker"
cat "$SPEC_DIR/judges/rewrite.py" >parking/__init__.py
green "the tests fail on a correct rewrite"
