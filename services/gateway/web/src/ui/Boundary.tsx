import { Component, Suspense, type ReactNode } from 'react';
import { Pending } from './Content';

/** Stands in for a part of the page while its code loads, or if it cannot render. The rest keeps working. */
export class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error) {
    return { error };
  }

  override render() {
    return this.state.error ? (
      <Pending error={this.state.error} />
    ) : (
      <Suspense fallback={<Pending />}>{this.props.children}</Suspense>
    );
  }
}
