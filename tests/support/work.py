"""Jobs of known length, for the tests of the service."""

from tests.support.servers import until

QUICK = {"method": "poissonc", "k": 4}
LABELLED = {"label": "class", "classifier": "kstar"}
# Oversampling makes every permutation refit, which takes long enough to be interrupted.
SHARDED = LABELLED | {"resampling": "oversample", "permutations": 600}
ENDLESS = SHARDED | {"permutations": 10_000, "repeats": 5}


def start_endless(http, dataset, **request):
    job = http.start("permutation_test", dataset, ENDLESS, **request)
    until(lambda: http.job(job)["state"] == "running")
    return job


def events_of(http, job):
    events, cursor = [], {}
    while (page := http.read("/v1/events", params=cursor))["next"]:
        events += page["items"]
        cursor = {"cursor": page["next"]}
    return [event["type"] for event in events if event["job"] == job]
