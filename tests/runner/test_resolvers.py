"""Which resolvers are asked, and for which names."""

from runner.health import resolvers


def test_servers_behind_systemds_stub_are_the_ones_to_ask(tmp_path, monkeypatch):
    conf, behind = tmp_path / "resolv.conf", tmp_path / "behind"
    monkeypatch.setattr(resolvers, "RESOLV_CONF", conf)
    monkeypatch.setattr(resolvers, "BEHIND_THE_STUB", behind)

    conf.write_text("# nameserver 10.0.0.9\nnameserver\nnameserver x\nnameserver 127.0.0.53\n")
    assert resolvers.configured() == ["127.0.0.53"]
    behind.write_text("search lan\nnameserver 10.0.0.1\nnameserver fd00::1 # second\n")
    assert resolvers.configured() == ["10.0.0.1", "fd00::1"]


def test_only_names_that_need_dns_are_asked_for(tmp_path, monkeypatch):
    (hosts := tmp_path / "hosts").write_text("10.0.0.5 git.lan git\n")
    monkeypatch.setattr(resolvers, "HOSTS", hosts)
    monkeypatch.setattr("os.environ", {"https_proxy": "proxy.test:3128", "no_proxy": "near.test"})
    urls = ["http://git.lan/a", "http://[::1]:3000", "https://near.test", "https://far.test"]

    assert resolvers.names(urls) == ["near.test", "proxy.test"]
