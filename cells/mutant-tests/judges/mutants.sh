# A cached module could stand in for a mutant, so none is kept.
. ../_team/judges/common.sh

world=$(checkout worker)
find "$world" -name '*.pyc' -delete
python3 ./judges/mutants.py "$world/worker"
