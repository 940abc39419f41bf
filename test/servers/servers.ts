// Real servers on loopback, from the programs on PATH. Each is killed after its test, or its file.
import { execFile } from 'node:child_process'
import { randomInt, randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { createServer } from 'node:net'
import { delimiter, join } from 'node:path'
import { promisify } from 'node:util'
import { S3Client } from '../../src/stores/s3-client.ts'
import { eventually } from '../stores/contract.ts'
import { start, tempDir } from '../support/index.ts'

const run = promisify(execFile)

function startProgram(name: string, args: string[], cwd: string) {
  if (!(process.env.PATH ?? '').split(delimiter).some((folder) => existsSync(join(folder, name))))
    throw new Error(`These tests need \`${name}\` on PATH. .ci/run shows how to install it.`)
  return start(name, args, { cwd })
}

/** Cluster nodes and SeaweedFS also take the port 10,000 higher. Both lie below the ports that the system hands out. */
async function freePort(): Promise<number> {
  const port = randomInt(12_000, 22_000)
  for (const each of [port, port + 10_000]) {
    const server = createServer().listen(each, '127.0.0.1')
    if (!(await once(server, 'listening').catch(() => false))) return freePort()
    await once(server.close(), 'close')
  }
  return port
}

function controls(launch: () => Promise<ReturnType<typeof start>>, server: ReturnType<typeof start>) {
  return {
    freeze: () => void server.child.kill('SIGSTOP'),
    thaw: () => void server.child.kill('SIGCONT'),
    kill: () => server.kill(),
    async revive() {
      server = await launch()
    },
  }
}

export async function startValkey(flags: (port: number) => string[] = () => []) {
  const port = await freePort()
  const cwd = tempDir()
  const launch = async () => {
    const args = ['--bind', '127.0.0.1', '--port', `${port}`, '--save', '', ...flags(port)]
    const server = startProgram('valkey-server', args, cwd)
    await server.printed(/Ready to accept connections/)
    return server
  }
  const url = `redis://127.0.0.1:${port}`
  const cli = async (...args: string[]) => (await run('valkey-cli', ['-p', `${port}`, ...args])).stdout.trim()
  return {
    ...controls(launch, await launch()),
    port,
    url,
    newPlace: () => `${url}?prefix=${randomUUID()}`,
    cli,
    async dropClaims(place: string) {
      const claims = await cli('keys', `${place.split('=')[1]}/claims/*`)
      if (claims) await cli('del', ...claims.split('\n'))
    },
  }
}

export async function startCluster(flags: string[] = []) {
  const nodes = await Promise.all(
    [0, 1, 2].map(() => startValkey(() => ['--cluster-enabled', 'yes', ...flags])),
  )
  const hosts = nodes.map(({ port }) => `127.0.0.1:${port}`)
  await run('valkey-cli', ['--cluster', 'create', ...hosts, '--cluster-yes'])
  for (const node of nodes)
    await eventually(async () => (await node.cli('cluster', 'info')).includes('state:ok'))
  return { nodes, newPlace: () => `redis+cluster://${hosts.join(',')}?prefix=${randomUUID()}` }
}

/** Only TLS, with a certificate of its own for 127.0.0.1. */
export async function startTlsValkey() {
  const dir = tempDir()
  const [key, certificate] = [join(dir, 'key.pem'), join(dir, 'certificate.pem')]
  const subject = '-subj /CN=test -addext subjectAltName=IP:127.0.0.1'
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 ${subject}`
  await run('openssl', [...request.split(' '), '-keyout', key, '-out', certificate])
  const files = ['--tls-cert-file', certificate, '--tls-key-file', key, '--tls-auth-clients', 'no']
  const { newPlace } = await startValkey((port) => ['--port', '0', '--tls-port', `${port}`, ...files])
  return { certificate, newPlace: () => newPlace().replace('redis:', 'rediss:') }
}

export const S3_SECRET = 'secret-of-the-test-bucket'

/** Also sets the AWS variables of this process and its children. */
export async function startSeaweed() {
  const credentials = [{ accessKey: 'test', secretKey: S3_SECRET }]
  const identities = [{ name: 'test', credentials, actions: ['Admin', 'Read', 'Write', 'List'] }]
  const cwd = tempDir({ 's3.json': JSON.stringify({ identities }) })
  const [master, volume, filer, s3] = await Promise.all([0, 1, 2, 3].map(freePort))
  const flags = `server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
    -master.port=${master} -volume.port=${volume} -filer.port=${filer} -master.volumeSizeLimitMB=64
    -volume.max=100 -s3 -s3.port=${s3} -s3.port.iceberg=0 -s3.config=s3.json`
  Object.assign(process.env, {
    AWS_ENDPOINT_URL: `http://127.0.0.1:${s3}`,
    AWS_ACCESS_KEY_ID: 'test',
    AWS_SECRET_ACCESS_KEY: S3_SECRET,
  })
  const client = new S3Client('cache')
  const launch = async () => {
    const server = startProgram('weed', flags.split(/\s+/), cwd)
    await Promise.race([
      server.finished.then(({ stderr }) => Promise.reject(new Error(stderr))),
      eventually(async () => {
        await client.send({ method: 'PUT', path: '', expect: [409] })
        // Once it has a volume, its master takes no more writes until it has led for 15 s.
        for (let i = 0; i < 10; i++)
          await client.send({ method: 'PUT', path: `warm/${i}`, body: Buffer.alloc(100_000) })
        return true
      }, 120_000),
    ])
    return server
  }
  return {
    ...controls(launch, await launch()),
    port: s3!,
    newPlace: () => `s3://cache/${randomUUID()}`,
    async dropClaims(place: string) {
      const { body } = await client.send({
        method: 'GET',
        path: `?list-type=2&prefix=${place.split('/').at(-1)}/tmp/`,
      })
      for (const [, path] of String(body).matchAll(/<Key>(.*?)</g))
        await client.send({ method: 'DELETE', path: path! })
    },
  }
}
