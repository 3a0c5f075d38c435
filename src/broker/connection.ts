/** PEM text, not paths. */
export interface TlsOptions {
  readonly ca?: string | Buffer | undefined;
  readonly cert?: string | Buffer | undefined;
  readonly key?: string | Buffer | undefined;
}

/** A user name and password, or a provider that is asked for a token at every authentication. */
export type SaslOptions =
  | {
      readonly mechanism: 'PLAIN' | 'SCRAM-SHA-256' | 'SCRAM-SHA-512';
      readonly username: string;
      readonly password: string;
    }
  | {
      readonly mechanism: 'OAUTHBEARER';
      readonly token: () => string | Promise<string>;
      /** Sent with the token (KIP-342), such as Confluent Cloud's `logicalCluster` and `identityPoolId`. */
      readonly extensions?: Readonly<Record<string, string>> | undefined;
    };

/** How to reach a cluster. */
export interface ConnectionOptions {
  /** `host:port`, or several with commas between them. */
  readonly bootstrap: string;
  readonly tls?: boolean | TlsOptions | undefined;
  readonly sasl?: SaslOptions | undefined;
}
