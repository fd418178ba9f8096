"""Print a page's title every second, in a browser of its own that Lazarus may ask it to replace."""

import asyncio
import os
import shutil
import signal
import sys
from pathlib import Path

from playwright.async_api import Error, async_playwright

from lazarus_tasks.client import Client

# Many of Playwright's calls have no time limit, and wait for a frozen browser for ever.
PATIENCE = float(os.environ.get("PATIENCE", 20))


async def close(browser):
    try:
        await asyncio.wait_for(browser.close(), 3)
    except TimeoutError:
        # Chromium's lock names its process.
        pid = Path("own-profile/SingletonLock").readlink().name.rpartition("-")[2]
        os.kill(int(pid), signal.SIGKILL)


async def title(browser):
    page = browser.pages[0] if browser.pages else await browser.new_page()
    await page.goto(sys.argv[1])
    return await page.title()


async def answers(browser):
    try:
        await asyncio.wait_for(browser.cookies(), 3)
    except (TimeoutError, Error):
        return False
    return True


async def main():
    chromium = (await async_playwright().start()).chromium
    browser = None

    async def respawn(_directive=None):
        nonlocal browser
        if browser:
            await close(browser)
        browser = await chromium.launch_persistent_context(
            "own-profile", executable_path=shutil.which("chromium")
        )

    await respawn()
    lazarus = Client("crawler")
    lazarus.listen({"CHROME_RESPAWN": respawn})
    while True:
        try:
            print(await asyncio.wait_for(title(browser), PATIENCE), flush=True)
        except TimeoutError:
            if await answers(browser):
                print("the site is slow", flush=True)
            else:
                print("the browser hangs", flush=True)
                lazarus.report("the browser does not answer", type="chrome_crash")
        except Error as error:
            print("the browser failed", flush=True)
            lazarus.report(error)
        await asyncio.sleep(1)


asyncio.run(main())
