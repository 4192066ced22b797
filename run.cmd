@echo off
rem Installs what is missing, and starts Mercury Playground. It takes the arguments of app.py.
setlocal
rem PyTorch's own paths take up 171 of the 260 characters that Windows allows, so the environment
rem has a short path, wherever this folder is.
set "ENVIRONMENT=%USERPROFILE%\.mercury-playground"

set "PYTHON=py -3"
%PYTHON% -c pass >nul 2>&1
if not errorlevel 1 goto install
set "PYTHON=python"
%PYTHON% -c pass >nul 2>&1
if not errorlevel 1 goto install
echo Python is missing. Install it with: winget install Python.Python.3.13
goto failed

:install
%PYTHON% "%~dp0scripts\install.py" "%ENVIRONMENT%"
if errorlevel 1 goto failed
"%ENVIRONMENT%\Scripts\python.exe" "%~dp0app.py" %*
exit /b %errorlevel%

:failed
rem After a double click, the window would close before anyone has read why.
if "%~1"=="" pause
exit /b 1
