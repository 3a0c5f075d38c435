import { execFile } from 'node:child_process';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';

export interface Identity {
  readonly cert: string;
  readonly key: string;
}

/** PEM text: a new authority, a certificate for `localhost` and 127.0.0.1, and one for `CN=client`. Needs `openssl`. */
export async function makeCertificates(): Promise<{ ca: string; server: Identity; client: Identity }> {
  const cwd = await mkdtemp(join(tmpdir(), 'millrace-certificates-'));
  const openssl = (line: string) => promisify(execFile)('openssl', line.split(' '), { cwd });
  const read = (name: string) => readFile(join(cwd, name), 'utf8');
  const request = 'req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes';
  const issue = async (name: string, serial: number): Promise<Identity> => {
    await openssl(`${request} -subj /CN=${name} -keyout ${name}.key -out ${name}.csr`);
    await openssl(
      `x509 -req -in ${name}.csr -CA ca.pem -CAkey ca.key -set_serial ${serial} -days 2 -extfile names -out ${name}.pem`,
    );
    return { cert: await read(`${name}.pem`), key: await read(`${name}.key`) };
  };
  try {
    await writeFile(join(cwd, 'names'), 'subjectAltName=DNS:localhost,IP:127.0.0.1\n');
    await openssl(`${request} -x509 -days 2 -subj /CN=test-authority -keyout ca.key -out ca.pem`);
    const [server, client] = await Promise.all([issue('localhost', 1), issue('client', 2)]);
    return { ca: await read('ca.pem'), server, client };
  } finally {
    await rm(cwd, { recursive: true });
  }
}
