import { createServer } from 'node:http'
import { expect, test } from 'vitest'
import { listen, openaiChat, plainReply } from '../support/index.ts'
import { program } from './support.ts'

/** Keeps no request, unlike the stand-in provider. */
const forgetfulProvider = () =>
  listen(
    createServer((request, response) =>
      request.resume().on('end', () => response.end(plainReply(openaiChat).body)),
    ),
  )

test('requests that differ only before a long conversation are not each kept in memory', async () => {
  const { stdout, stderr } = await program(
    `const cache = createReprise()
     const page = 'x'.repeat(4 * 2 ** 20)
     for (let seed = 0; seed < 60; seed++) await (await ask(cache, page, { seed })).text()
     gc()
     console.log(Math.round(process.memoryUsage().heapUsed / 2 ** 20))`,
    await forgetfulProvider(),
    ['--expose-gc'],
  )
  expect(Number.parseInt(stdout), stderr).toBeLessThan(100)
})

test.each([
  ['a member before the conversation changes each turn', '{ seed: turn, messages: images(0, turn) }'],
  ['the window slides', '{ messages: [...images(turn, 1), ...Array(8).fill(said("hi")), ...images(0, 12)] }'],
])('a remembered image does not keep its whole request in memory when %s', async (_, request) => {
  const { stdout, stderr } = await program(
    `const cache = createReprise({ mode: 'read' })
     const said = (content) => ({ role: 'user', content })
     const images = (first, length) => Array.from({ length }, (_, i) => said(first + i + 'A'.repeat(2 ** 20)))
     const used = () => (gc(), gc(), process.memoryUsage().heapUsed + process.memoryUsage().external)
     const before = used()
     for (let turn = 1; turn <= 24; turn++) await (await post(cache, JSON.stringify(${request}))).text()
     console.log(Math.round((used() - before) / 2 ** 20))`,
    await forgetfulProvider(),
    ['--expose-gc'],
  )
  expect(Number.parseInt(stdout), stderr).toBeLessThan(220)
})

test('a request of 4 MiB in tiny messages is answered within a heap of 256 MiB', async () => {
  const { status, stdout } = await program(
    `const answer = await post(createReprise(), '{"model":"m","messages":[' + '{},'.repeat(2 ** 22 / 3) + '{}]}')
     console.log(answer.status)`,
    await forgetfulProvider(),
    ['--max-old-space-size=256'],
  )
  expect({ status, stdout }).toEqual({ status: 0, stdout: expect.stringMatching(/^(?:200|413)\n$/) })
})
