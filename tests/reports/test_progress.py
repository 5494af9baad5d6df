from anyorder.reports import progress


def test_the_eta_follows_the_rate_and_ignores_a_burst_from_the_cache(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    shown = progress.Progress("reads")
    shown.stage("Reading", work=600, later=100)
    shown.advance(500)
    assert shown.status() == "Reading: 500 of about 700 reads"
    now[0] = 10.0
    shown.advance(1)
    assert shown.status() == "Reading: 501 of about 700 reads"
    shown.advance(19)
    assert shown.status() == "Reading: 520 of about 700 reads, ETA 2 min"
    shown.expect(200)
    assert shown.total == 820
