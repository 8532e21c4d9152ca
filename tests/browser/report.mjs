// @ts-check
// Opens a report at laptop and phone widths, light and dark, and uses it as a reader would.
// Usage: node report.mjs REPORT.html [SCREENSHOT_FOLDER]

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

const [report, screenshots] = process.argv.slice(2);
const url = pathToFileURL(report).href;
const screens = { laptop: { width: 1366, height: 800 }, phone: { width: 390, height: 844 } };

/** @param {Page} page */
async function sortsByTime(page) {
  const table = page.locator(".operations table").first();
  /** @returns {Promise<number[]>} */
  const times = () =>
    table.locator("tbody td:nth-child(2)[data-value]").evaluateAll((cells) => cells.map((cell) => Number(cell.dataset.value)));
  const unsorted = await times();
  const ascending = [...unsorted].sort((a, b) => a - b);
  assert.notDeepEqual(unsorted, ascending, "the table has something to sort");
  const heading = table.locator("th").nth(1);
  await heading.click();
  assert.deepEqual(await times(), ascending);
  await heading.click();
  assert.deepEqual(await times(), ascending.reverse());
}

/** @param {Page} page */
async function opensAnOperation(page) {
  await page.locator(".operations tbody a").first().click();
  assert.ok(await page.locator("details:target .plot svg").isVisible(), "its distribution shows");
}

/** @param {Page} page */
async function exportsCsv(page) {
  const [download] = await Promise.all([page.waitForEvent("download"), page.locator("#export").click()]);
  assert.match(await readFile(await download.path(), "utf8"), /^started,workload,operation,.*\n.*,timed,\d+/);
}

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
for (const [screen, viewport] of Object.entries(screens)) {
  for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
    const page = await browser.newPage({ viewport, colorScheme });
    /** @type {string[]} */
    const problems = [];
    page.on("console", (message) => problems.push(`console: ${message.text()}`));
    page.on("pageerror", (error) => problems.push(`script: ${error.message}`));
    page.on("dialog", (dialog) => (problems.push("a dialog opened"), dialog.dismiss()));
    page.on("request", (request) => request.url() === url || problems.push(`request: ${request.url()}`));
    await page.goto(url);
    if (screenshots) await page.screenshot({ path: `${screenshots}/${screen}-${colorScheme}.png` });

    await sortsByTime(page);
    await opensAnOperation(page);
    await exportsCsv(page);
    assert.equal(await page.locator("img, script").count(), 1, "only the report's own script");
    const width = await page.evaluate(() => document.documentElement.scrollWidth);
    assert.ok(width <= viewport.width, `the page is ${width} pixels wide on a ${screen}`);
    assert.deepEqual(problems, []);
    console.log(`ok: ${screen}, ${colorScheme}`);
    await page.close();
  }
}
await browser.close();
