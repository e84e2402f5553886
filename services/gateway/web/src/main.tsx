import { QueryClientProvider } from '@tanstack/react-query';
import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';
import { queryClient, usePreferences } from './api/server';
import { restoreToken } from './api/token';
import { App } from './shell/App';
import { ignoreSecondClicks } from './shell/presses';
import { reloadAfterMissingCode } from './shell/reload';
import './styles/base.css';
import './styles/controls.css';
import './styles/content.css';
import './styles/diff.css';
import './styles/shell.css';
import './styles/graph.css';
import './styles/run.css';
import './styles/workflows.css';
import './styles/session.css';
import './styles/inspector.css';

function applyTheme() {
  document.documentElement.dataset.theme = usePreferences.getState().theme;
}

restoreToken();
ignoreSecondClicks();
reloadAfterMissingCode();
applyTheme();
usePreferences.subscribe(applyTheme);

createRoot(document.getElementById('root') as HTMLElement).render(
  <StrictMode>
    <QueryClientProvider client={queryClient}>
      <App />
    </QueryClientProvider>
  </StrictMode>,
);
