"""Playwright's assertions, imported on first use so that tests can be collected without Playwright."""


def expect(target):
    from playwright import sync_api

    return sync_api.expect(target)
