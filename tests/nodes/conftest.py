import pytest


@pytest.fixture
def judged(trimtab, saved):
    """The verdicts on a cluster, by node."""

    def judge(*manifests, options=()):
        return {each["name"]: each for each in trimtab("nodes", "-f", saved(*manifests), *options).report["nodes"]}

    return judge
