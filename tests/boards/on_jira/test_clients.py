"""Two independent clients drive the Jira stand-ins, which so cannot merely agree with ours."""

import io
from datetime import UTC, datetime

import atlassian
import jira as pycontribs
import pytest

from policies.cards import Column
from policies.threads import Thread
from tests.rigs.jira.adapter import board_on
from tests.rigs.jira.server import Jira

pytestmark = pytest.mark.anyio


@pytest.fixture(params=["cloud", "dc"])
def site(request, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with Jira(request.param) as site:
        yield site
        # Both clients send a transition's id as a number, against the description.
        site.faults = [each for each in site.faults if "$.transition.id: 101 is not" not in each]


@pytest.fixture
async def board(site, tmp_path):
    async with board_on(site, tmp_path) as board:
        yield board


def rich(site, text):
    paragraph = {"type": "paragraph", "content": [{"type": "text", "text": text}]}
    return {"type": "doc", "version": 1, "content": [paragraph]} if site.cloud else text


def fields(site, title):
    kind = {"project": {"key": "SHOP"}, "issuetype": {"id": "3"}}
    return kind | {"summary": title, "description": rich(site, "Text")}


async def test_jira_package_and_the_adapter_see_each_others_work(site, board):
    ann, version = site.ann.user, {"rest_api_version": "3" if site.cloud else "2"}
    auth = {"basic_auth": (ann.email, ann.token)} if site.cloud else {"token_auth": ann.token}
    client = pycontribs.JIRA(site.url, options=version, max_retries=0, **auth)
    first, second = (client.create_issue(fields(site, title)).key for title in "ab")
    to_ai = next(each["id"] for each in client.transitions(second) if each["to"]["name"] == "Ai")
    client.transition_issue(second, to_ai)
    client.create_issue_link("Blocks", inwardIssue=first, outwardIssue=second)
    client.add_comment(second, rich(site, "Open"))
    client.add_comment(second, rich(site, "Closed"), visibility={"type": "role", "value": "Boss"})
    client.add_attachment(second, io.BytesIO(b"log"), "a.log")
    client.add_worklog(second, timeSpentSeconds=120, started=datetime.now(UTC))

    card, thread = await board.card(second), Thread("card", second)
    assert (card.moved_by, [each.key for each in card.dependencies]) == (ann.id, [first])
    assert [message.text for message in await board.threads.thread(thread)] == ["Text", "Open"]
    assert await board.threads.download(card.description.attachments[0], 10) == b"log"
    await board.move(second, Column.TESTING)
    await board.threads.comment(thread, "Done", "key", None)
    await board.log_time(second, 600)

    assert client.issue(second).fields.status.name == "Resolved"
    assert client.comments(second)[-1].author.displayName == "Crew Bot"
    assert [entry.timeSpentSeconds for entry in client.worklogs(second)] == [120, 600]
    for n in range(120):
        site.ann.add_card(str(n), column="Ai")
    search = client.enhanced_search_issues if site.cloud else client.search_issues
    found = search("status = Ai ORDER BY Rank", maxResults=False, fields="status")
    assert len({issue.key for issue in found}) == 120
    client.close()


async def test_atlassian_package_and_the_adapter_see_each_others_work(site, board):
    ann = site.ann.user
    auth = {"username": ann.email, "password": ann.token} if site.cloud else {"token": ann.token}
    client = atlassian.Jira(site.url, cloud=site.cloud, api_version=3 if site.cloud else 2, **auth)
    key = client.create_issue(fields(site, "a"))["key"]
    client.set_issue_status(key, "Ai")
    client.issue_add_comment(key, rich(site, "Open"))
    columns = client.get_agile_board_configuration(3)["columnConfig"]["columns"]

    assert {"name": "Ai", "statuses": [{"id": "10"}]} in columns
    assert (await board.cards())[key].column is Column.AI
    assert (await board.threads.thread(Thread("card", key)))[-1].text == "Open"
    await board.close(key)

    assert client.get_issue_status(key) == "Closed"
    search = client.enhanced_jql if site.cloud else client.jql
    assert [issue["key"] for issue in search("status = Closed")["issues"]] == [key]
    client.close()
