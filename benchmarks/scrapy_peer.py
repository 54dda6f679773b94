"""The job that Traverse is measured against: Scrapy, markdownify and OpenAI's client, 16 requests at a time.

python benchmarks/scrapy_peer.py START_URL OUTPUT.jsonl
"""

import asyncio
import json
import sys

import scrapy
from markdownify import markdownify
from openai import AsyncOpenAI
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.linkextractors import LinkExtractor

CONCURRENCY = 16
CHUNK = 12_000
ASK = 'Give the page\'s sku as JSON: {"proposals": [{"fieldPath": ..., "excerpt": ..., "value": ...}]}'


class Manual(scrapy.Spider):
    name = "manual"

    def __init__(self, start):
        super().__init__(start_urls=[start])
        self.links = LinkExtractor(allow=f"^{start.rpartition('/')[0]}/")
        self.model = AsyncOpenAI(api_key="none")
        self.calls = asyncio.Semaphore(CONCURRENCY)

    async def start(self):
        yield scrapy.Request(self.start_urls[0])

    async def parse(self, response):
        for link in self.links.extract_links(response):
            yield response.follow(link.url)
        text = markdownify(response.text)
        answers = await asyncio.gather(*(self.ask(text[start : start + CHUNK]) for start in range(0, len(text), CHUNK)))
        yield {"url": response.url, "proposals": [proposal for answer in answers for proposal in answer]}

    async def ask(self, chunk):
        messages = [{"role": "system", "content": ASK}, {"role": "user", "content": f"<page>\n{chunk}\n</page>"}]
        async with self.calls:
            reply = await self.model.chat.completions.create(model="stand-in", messages=messages)
        return json.loads(reply.choices[0].message.content)["proposals"]


if __name__ == "__main__":
    settings = {
        "CONCURRENT_REQUESTS": CONCURRENCY,
        "CONCURRENT_REQUESTS_PER_DOMAIN": CONCURRENCY,
        "DOWNLOAD_DELAY": 0,
        "ROBOTSTXT_OBEY": True,
        "LOG_LEVEL": "ERROR",
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
        "FEEDS": {sys.argv[2]: {"format": "jsonlines", "overwrite": True}},
    }
    process = AsyncCrawlerProcess(settings)
    process.crawl(Manual, sys.argv[1])
    process.start()
