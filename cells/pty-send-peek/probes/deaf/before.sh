sed 's/"$line"/"${line#good }"/' echo.sh >deaf.sh && mv deaf.sh echo.sh
