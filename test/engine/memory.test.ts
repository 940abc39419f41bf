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

test('a request of 4 MiB in tiny messages is answered within a heap of 256 MiB', async () => {
  const { status, stdout } = await program(
    `const answer = await post(createReprise(), '{"model":"m","messages":[' + '{},'.repeat(2 ** 22 / 3) + '{}]}')
     console.log(answer.status)`,
    await forgetfulProvider(),
    ['--max-old-space-size=256'],
  )
  expect({ status, stdout }).toEqual({ status: 0, stdout: expect.stringMatching(/^(?:200|413)\n$/) })
})
