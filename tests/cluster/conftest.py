import pytest

from tests.cluster.machines import Cluster


@pytest.fixture
def cluster(lab):
    return Cluster(lab)
