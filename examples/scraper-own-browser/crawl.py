"""Print a page's title every second, in a browser of its own that Lazarus may ask it to replace."""

import asyncio
import shutil
import sys

from playwright.async_api import Error, async_playwright

from lazarus_tasks.client import Client


async def main():
    chromium = (await async_playwright().start()).chromium
    browser = None

    async def respawn(_directive=None):
        nonlocal browser
        if browser:
            await browser.close()
        browser = await chromium.launch_persistent_context(
            "own-profile", executable_path=shutil.which("chromium")
        )

    await respawn()
    lazarus = Client("crawler")
    lazarus.listen({"CHROME_RESPAWN": respawn})
    while True:
        try:
            async with await browser.new_page() as page:
                await page.goto(sys.argv[1])
                print(await page.title(), flush=True)
        except Error as error:
            print("the browser failed", flush=True)
            lazarus.report(error)
        await asyncio.sleep(1)


asyncio.run(main())
