"""A throw-away Gitea, a CI runner and a scripted model: for `cardcrew demo` and the tests."""
