"""As much of JQL as boards need."""

import operator
import re
from datetime import datetime, timedelta

_TOKEN = re.compile(r'\s*("(?:[^"\\]|\\.)*"|[<>!]=|[()=<>,]|currentUser\(\)|[\w.\[\]-]+)')
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_ORDERS = {"rank": "rank", "cf[10019]": "rank", "created": "created", "updated": "updated"}


class BadQuery(Exception):
    pass


class Query:
    """`values` gives, by field, what an issue has in it. Quoted dates are in `now`'s time zone."""

    def __init__(self, text, values, me, now):
        self._values, self._me, self._now = values, me, now
        if _TOKEN.sub("", text).strip():
            raise BadQuery(f"Error in the JQL Query: cannot read {text!r}.")
        self._tokens = _TOKEN.findall(text)
        self.is_bounded = bool(self._tokens) and self._tokens[0].lower() != "order"
        self.matches = self._any() if self.is_bounded else lambda issue: True
        self.order, self.descending = "created", True
        if self._takes("order") and self._takes("by"):
            self.order = _ORDERS.get(self._next().lower())
            self.descending = not self._takes("asc") and self._takes("desc")
        if self._tokens or not self.order:
            raise BadQuery(f"Error in the JQL Query: unexpected {self._tokens[:1]}.")

    def _next(self):
        if not self._tokens:
            raise BadQuery("Error in the JQL Query: it ends too soon.")
        return self._tokens.pop(0)

    def _takes(self, word):
        return bool(self._tokens) and self._tokens[0].lower() == word and bool(self._next())

    def _joined(self, part, word):
        parts = [part()]
        while self._takes(word):
            parts.append(part())
        return parts

    def _close(self):
        if not self._takes(")"):
            raise BadQuery("Error in the JQL Query: expecting ')'.")

    def _any(self):
        groups = self._joined(lambda: self._joined(self._clause, "and"), "or")
        return lambda issue: any(all(test(issue) for test in group) for group in groups)

    def _clause(self):
        if self._takes("("):
            inner = self._any()
            self._close()
            return inner
        field, how = self._next().lower(), self._next().lower()
        if field not in self._values:
            raise BadQuery(
                f"Field '{field}' does not exist or you do not have permission to view it."
            )
        has = self._values[field]
        if how in _COMPARISONS:
            limit = self._moment(self._next())
            return lambda issue: _COMPARISONS[how](has(issue), limit)
        if how == "is" and self._takes("empty"):
            return lambda issue: not has(issue)
        if how == "in" and self._takes("("):
            wanted = set(self._joined(self._value, ","))
            self._close()
        elif how in ("=", "!="):
            wanted = {self._value()}
        else:
            raise BadQuery(f"The operator '{how}' is not supported by the '{field}' field.")
        return lambda issue: bool(wanted & set(has(issue))) != (how == "!=")

    def _value(self):
        token = self._next()
        return self._me if token == "currentUser()" else token.strip('"')

    def _moment(self, token):
        if token.isdigit():
            return datetime.fromtimestamp(int(token) / 1000, self._now.tzinfo)
        if found := re.fullmatch(r"-(\d+)m", token):
            return self._now - timedelta(minutes=int(found[1]))
        return datetime.fromisoformat(token.strip('"')).replace(tzinfo=self._now.tzinfo)
