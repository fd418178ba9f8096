"""Print a page's title every second, in the browser that Lazarus keeps alive."""

import os
import sys
import time

from playwright.sync_api import Error, sync_playwright

address = f"http://127.0.0.1:{os.environ.get('DEBUG_PORT', 9222)}"

with sync_playwright() as playwright:
    while True:
        try:
            browser = playwright.chromium.connect_over_cdp(address)
            # Lazarus saves the cookies of this context, and not those of `new_context()`.
            context = browser.contexts[0]
            page = context.pages[0] if context.pages else context.new_page()
            while True:
                page.goto(sys.argv[1])
                print(page.title(), flush=True)
                time.sleep(1)
        except Error:
            print("waiting for the browser", flush=True)
            time.sleep(1)
